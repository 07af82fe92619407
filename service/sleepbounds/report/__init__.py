"""Results for people: figures as inline SVG, the report (`document`) and tables for a spreadsheet (`csv`).

Nothing is imported here, so that a command that draws no report does not load Jinja.
"""
