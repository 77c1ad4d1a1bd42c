"""The large-deviation theory: action, transition costs, forests and the exponent. Nothing here simulates."""
