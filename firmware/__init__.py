"""The valve firmware's C sources, and `_host`, its core built for this computer."""
