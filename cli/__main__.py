"""`python -m gapweight.cli`."""

from gapweight.cli.main import app

if __name__ == "__main__":
    app(prog_name="gapweight")
