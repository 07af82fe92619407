"""One module for each revision of the schema. None may rewrite a sealed row."""
