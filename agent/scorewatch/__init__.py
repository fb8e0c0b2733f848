"""scorewatch: joins predictions with outcomes and says whether a model is still good."""
