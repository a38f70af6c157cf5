"""The two kinds of evidence on where a model looks: its maps, and hiding structures."""
