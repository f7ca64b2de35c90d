"""Results as people and programs read them: tables, Markdown, JSON, JUnit and HTML."""
