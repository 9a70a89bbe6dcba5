# The package's public names. Editors, type checkers and lazy_loader all read this list.

from .images import render as render
from .transform import cwt as cwt
