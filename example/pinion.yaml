# An example repository. Its objects are terraform_data, so it needs no cloud account and no provider.
project: shop
