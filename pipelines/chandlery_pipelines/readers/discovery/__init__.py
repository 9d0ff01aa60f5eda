"""Discovery of the files to read: directories, archives, uploads and sidecar files."""
