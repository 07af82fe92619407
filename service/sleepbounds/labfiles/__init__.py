"""The files that sleep labs export, read into drafts of a study."""
