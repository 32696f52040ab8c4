real factor = 0.5
