"""The `bitao` command. Its flags are public, and its Python names are not."""

from bitao.cli.app import main as main
