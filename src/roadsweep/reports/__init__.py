"""From stored runs to an answer: statistics, tables, figures and the page."""
