"""The service: HTTP and the page, over jobs, over workers."""
