"""Secure aggregation by double masking (Bonawitz et al., CCS 2017), over any transport.

With bᵤ a seed of site u, sᵤᵥ a key that u and v agree, and G a stream cipher, u sends in place of xᵤ

    yᵤ = xᵤ + G(bᵤ) + Σ_{v > u} G(sᵤᵥ) − Σ_{v < u} G(sᵤᵥ)   (mod 2⁶⁴).

All sites hold Shamir shares of bᵤ and of u's key. They reveal those of bᵤ if yᵤ is in the sum, and those of
the key if it is not. The steps, with the paper's names for them:

    introduce   once in a run: the key that shares are encrypted to     AdvertiseKeys
    offer       a key for one sum, and the encrypted shares             AdvertiseKeys, ShareKeys
    mask        yᵤ, and a signed receipt                                MaskedInputCollection
    confirm     a signature on who is in the sum, if a site dropped     ConsistencyCheck
    reveal      one share for each site                                 Unmasking

Without a dropout no share of a key is revealed, so there is nothing to confirm. Read `messages` first.
`participant` is a site's side, and `aggregator` the coordinator's.
"""
