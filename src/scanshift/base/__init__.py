"""What every layer uses: errors, logs, storage, digests, and the result rows with their enums."""
