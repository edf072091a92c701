"""The multinomial logit model of classes with no order."""
