"""The one MDP type, and what a few passes over it give: values, gaps, visits, reachability."""
