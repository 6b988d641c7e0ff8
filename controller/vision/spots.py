"""Finds small round spots of the markers' colour, to a fraction of a pixel."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from controller.arrays import Floats

Image = NDArray[Any]  # BGR, 8 bits
MOST_SPOTS = 40
CLIPPED = 250
COARSE_SIZE = 5  # a marker's width in the search image, in pixels
# Colourfulness is the markers' strongest channel less their weakest, in shares of the frame's grey.
FAINTEST = 0.12
# A spot's second moments, against those of a disc of the expected size.
SPREAD = (0.3, 1.7)
MOST_ELONGATED = 3.0
MOST_RIM = 0.2  # the share of a ring around the spot that may have its colour too


class SpotFinder:
    def __init__(self, bgr: tuple[int, int, int], size_px: float) -> None:
        self._strong, self._weak = int(np.argmax(bgr)), int(np.argmin(bgr))
        self.size_px = size_px
        self._reach = max(3, round(size_px))
        self._offsets = np.arange(-self._reach, self._reach + 1, dtype=np.float32)
        self._gains = (1.0, 1.0)

    def search(self, image: Image) -> tuple[Floats, Floats]:
        """Every spot in the image, and how strong its colour is."""
        stride = max(1, int(self.size_px / COARSE_SIZE))
        height, width = image.shape[0] // stride, image.shape[1] // stride
        whole = image[: height * stride, : width * stride]
        small = cv2.resize(whole, (width, height), interpolation=cv2.INTER_NEAREST)
        self.balance(small)
        # In 100ths of the grey, and without the negative half.
        colour = cv2.addWeighted(
            cv2.extractChannel(small, self._strong), 100 * self._gains[0],
            cv2.extractChannel(small, self._weak), -100 * self._gains[1], 0,
        )  # fmt: skip
        around = 2 * round(self.size_px / stride) + 1
        peaks = cv2.subtract(cv2.blur(colour, (3, 3)), cv2.blur(colour, (around, around)))
        floor = round(100 * FAINTEST * 0.7)
        is_top = cv2.compare(
            peaks, cv2.max(cv2.dilate(peaks, np.ones((5, 5), np.uint8)), floor), cv2.CMP_GE
        )
        tops = cv2.findNonZero(is_top)
        if tops is None:
            return np.empty((0, 2)), np.empty(0)
        x, y = np.asarray(tops, int).reshape(-1, 2).T
        strongest = np.argsort(-peaks[y, x].astype(int), kind="stable")[: 4 * MOST_SPOTS]
        guesses = np.column_stack([x, y])[strongest].astype(np.float64) * stride
        centres, strengths = self.refine(image, guesses)
        centres, strengths = centres[strengths > 0], strengths[strengths > 0]
        apart = np.linalg.norm(centres[:, None] - centres, axis=2)
        firsts = np.flatnonzero(~np.tril(apart < self.size_px, -1).any(axis=1))[:MOST_SPOTS]
        return centres[firsts], strengths[firsts]

    def balance(self, image: Image) -> None:
        """Take the image to be grey on the whole, which undoes the light's strength and tint."""
        step = max(1, image.shape[1] // 64)
        means = cv2.mean(image[::step, ::step])
        self._gains = 1 / max(means[self._strong], 8), 1 / max(means[self._weak], 8)

    def refine(self, image: Image, guesses: Floats) -> tuple[Floats, Floats]:
        """The centre of the colour near each guess, and its strength: 0 if it is no round spot."""
        size, offsets, side = self.size_px, self._offsets, len(self._offsets)
        anchors = np.rint(guesses)
        patches = np.array([cv2.getRectSubPix(image, (side, side), at) for at in anchors.tolist()])
        colour = patches[..., self._strong] * np.float32(self._gains[0])
        colour -= patches[..., self._weak] * np.float32(self._gains[1])
        # Where the strong channel is clipped, the colour is stronger than it looks.
        colour[patches[..., self._strong] >= CLIPPED] *= 1.5
        # Beyond the image, a patch repeats the edge, which would smear a marker that touches it.
        for axis, size_px in enumerate(image.shape[1::-1]):
            at = anchors[:, axis, None] + offsets
            colour *= np.expand_dims((at >= 0) & (at < size_px), 1 + axis)

        x = y = np.zeros((len(anchors), 1), np.float32)
        for _ in range(3):
            dx, dy = offsets - x, offsets - y
            radius2 = dx[:, None, :] ** 2 + dy[:, :, None] ** 2
            inside = colour * (radius2 < (0.75 * size) ** 2)
            peak = inside.max(axis=(1, 2), keepdims=True)
            # A soft edge at half the height: flat on top, so that glare does not pull the centre.
            weight = np.clip(inside - 0.4 * peak, 0, 0.25 * peak + 1e-6)
            columns, rows = weight.sum(axis=1), weight.sum(axis=2)
            mass = columns.sum(axis=1, keepdims=True) + 1e-9
            x, y = columns @ offsets[:, None] / mass, rows @ offsets[:, None] / mass

        dx, dy, mass = offsets - x, offsets - y, mass[:, 0]
        xx, yy = (columns * dx**2).sum(axis=1) / mass, (rows * dy**2).sum(axis=1) / mass
        xy = (dy[:, None, :] @ weight @ dx[:, :, None])[:, 0, 0] / mass
        mean, skew = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        rim = (radius2 > (0.75 * size) ** 2) & (radius2 < size**2)
        spread = mean / (size**2 / 16)
        is_spot = (
            (peak[:, 0, 0] > FAINTEST)
            & (spread > SPREAD[0])
            & (spread < SPREAD[1])
            & (mean + skew < MOST_ELONGATED * (mean - skew))
            & ((rim & (colour > 0.5 * peak)).sum(axis=(1, 2)) < MOST_RIM * rim.sum(axis=(1, 2)))
        )
        return anchors + np.hstack([x, y]), peak[:, 0, 0] * is_spot
