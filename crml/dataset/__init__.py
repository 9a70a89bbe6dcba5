"""What a dataset of any kind is made of: columns, entries, and measurements of them."""
