import unittest

from prices import discounted


class DiscountTest(unittest.TestCase):
    def test_takes_a_share_of_the_price(self):
        self.assertEqual(discounted(2000, 10), 1800)
