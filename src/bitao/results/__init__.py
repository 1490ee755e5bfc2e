"""What evaluating, monitoring and resampling find, as typed records. `explanation.wording` words them."""
