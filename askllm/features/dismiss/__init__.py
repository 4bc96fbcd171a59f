"""Accepting a finding, so that reviews and pairing no longer count it."""
