"""From the evidence to the ranking and the findings, and the page that shows them."""
