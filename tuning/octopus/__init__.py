"""The octopus arm of Engel, Szabo and Volkinshtein, and its tasks."""
