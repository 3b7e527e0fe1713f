"""pincher"""
