"""Dresses a Debian lab host up as a Mac.

The fakes keep state and refuse what Apple's manuals do not list. They show that our code does what we believe macOS
wants. They show nothing about what macOS enforces.
"""
