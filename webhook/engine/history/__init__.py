"""Tells what we set earlier from what the author wrote, and writes down what is set now."""
