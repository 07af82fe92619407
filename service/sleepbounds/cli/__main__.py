"""`python -m sleepbounds.cli`, for where the `sleepbounds` script is not on the path."""

from sleepbounds.cli import main

if __name__ == "__main__":
    main(prog_name="sleepbounds")
