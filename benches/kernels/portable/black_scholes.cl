// The price of a European call option. The inputs are between 0 and 1.
float normal_cdf(float x) { return 0.5f + 0.5f * erf(x * M_SQRT1_2_F); }

kernel void black_scholes(global float *out, global const float *prices, global const float *ages) {
    const float strike = 1, rate = 0.03f, volatility = 0.3f;
    size_t i = get_global_id(0);
    float price = 0.5f + prices[i], years = 0.25f + ages[i];
    float spread = volatility * sqrt(years);
    float d = (log(price / strike) + rate * years) / spread + 0.5f * spread;
    out[i] = price * normal_cdf(d) - strike * exp(-rate * years) * normal_cdf(d - spread);
}
