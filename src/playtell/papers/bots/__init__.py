"""The published bot methods: Kang et al. for chat, Kapadnis et al. for profiles, and an article on mouse and keys."""
