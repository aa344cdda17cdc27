"""Where the evidence is, for people: `cards` chooses examples, `pictures` and `panels` draw them, `page` writes."""
