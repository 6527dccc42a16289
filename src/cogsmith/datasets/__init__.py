"""Sources, download, readers and expectation suites."""
