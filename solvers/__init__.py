"""The mathematics: arrays in, typed results out, one module for each program."""
