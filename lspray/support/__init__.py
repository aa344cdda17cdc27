"""What every part needs and none owns: files, helper processes, and keeping secrets out of messages."""
