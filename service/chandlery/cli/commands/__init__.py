"""The commands, one module for each subject. They import the service lazily, to start fast."""
