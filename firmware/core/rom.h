/* Constants stay in flash on an AVR, whose RAM is small. */
#ifndef FW_ROM_H
#define FW_ROM_H

#ifdef __AVR__
#define ROM __flash
#define TEXT(literal) __extension__({ static const ROM char text_[] = literal; &text_[0]; })
#else
#define ROM
#define TEXT(literal) (literal)
#endif

#endif
