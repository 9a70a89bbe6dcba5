"""What every command needs of the computer: imports, threads and safe outputs."""
