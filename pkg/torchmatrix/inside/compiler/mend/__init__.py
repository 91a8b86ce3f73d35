"""Adjust a compiler's command line: its archs, what old build scripts get wrong, and portability."""
