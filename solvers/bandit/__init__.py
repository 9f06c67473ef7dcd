"""Independent arms."""
