"""What a fitted model is: its schema, splits, trees and link, and its file."""
