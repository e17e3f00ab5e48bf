"""The stewards' console. desk.py has its answers, which api.py gives as JSON and pages.py as HTML."""
