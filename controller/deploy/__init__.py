"""Setting up the robot's computer, and moving bundles and recordings to and from it."""
