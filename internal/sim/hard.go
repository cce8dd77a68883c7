package sim

// Hard returns families that were written to fool the rules.
func Hard() []Family { return nil }
