"""The routes that work on X itself, for data whose summary would cost more than its answer."""
