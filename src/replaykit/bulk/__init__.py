"""What lets an import handle a capture of any size: integer columns, scratch files and workers."""
