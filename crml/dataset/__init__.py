"""What a dataset of any kind is made of: columns, entries, their source, and measurements of them."""
