"""What every package needs: ids, errors, the array type, and formatting for people."""
