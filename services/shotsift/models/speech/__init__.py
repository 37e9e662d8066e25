"""Finds speech in sound, and transcribes it. `facts` and `voice_activity` import no torch."""
