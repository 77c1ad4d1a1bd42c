"""The widgets of lessons 02 onwards. `gctutor.demos` is their public face."""
