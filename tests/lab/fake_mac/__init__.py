"""Makes a Debian lab host imitate a Mac.

The fakes keep state and refuse what Apple's manuals do not list. They show that our code does what we believe macOS
wants. They show nothing about what macOS enforces.
"""
