"""`python -m gapweight.cli`."""

from gapweight.cli.main import main

if __name__ == "__main__":
    main()
