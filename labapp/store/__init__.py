"""The lab: a folder with the database, the frames and the patches as shown."""
