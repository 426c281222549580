"""Whether the installation is getting its work done."""
