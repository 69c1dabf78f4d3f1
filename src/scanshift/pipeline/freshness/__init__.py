"""What is current: whose results a folder holds, and for which libraries."""
