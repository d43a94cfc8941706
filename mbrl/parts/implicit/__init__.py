"""Networks that plan inside themselves, on abstract states that predict no observation."""
