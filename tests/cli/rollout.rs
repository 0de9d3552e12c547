//! A roll-out strands nobody.
