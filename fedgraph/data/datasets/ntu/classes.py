"""NTU RGB+D 120's actions, A001 to A120. NTU RGB+D 60 has the first 60."""

CLASSES = tuple(
    """
    drink_water eat_meal_or_snack brushing_teeth brushing_hair drop pickup throw sitting_down
    standing_up clapping reading writing tear_up_paper wear_jacket take_off_jacket wear_a_shoe
    take_off_a_shoe wear_on_glasses take_off_glasses put_on_a_hat_or_cap take_off_a_hat_or_cap cheer_up
    hand_waving kicking_something reach_into_pocket hopping jump_up make_a_phone_call_or_answer_phone
    playing_with_phone_or_tablet typing_on_a_keyboard pointing_to_something_with_finger taking_a_selfie
    check_time rub_two_hands_together nod_head_or_bow shake_head wipe_face salute put_the_palms_together
    cross_hands_in_front sneeze_or_cough staggering falling touch_head touch_chest touch_back touch_neck
    nausea_or_vomiting_condition use_a_fan_or_feeling_warm punching_or_slapping_other_person
    kicking_other_person pushing_other_person pat_on_back_of_other_person
    point_finger_at_the_other_person hugging_other_person giving_something_to_other_person
    touch_other_persons_pocket handshaking walking_towards_each_other walking_apart_from_each_other
    put_on_headphone take_off_headphone shoot_at_the_basket bounce_ball tennis_bat_swing
    juggling_table_tennis_balls hush flick_hair thumb_up thumb_down make_ok_sign make_victory_sign
    staple_book counting_money cutting_nails cutting_paper snapping_fingers open_bottle sniff squat_down
    toss_a_coin fold_paper ball_up_paper play_magic_cube apply_cream_on_face apply_cream_on_hand_back
    put_on_bag take_off_bag put_something_into_a_bag take_something_out_of_a_bag open_a_box
    move_heavy_objects shake_fist throw_up_cap_or_hat hands_up cross_arms arm_circles arm_swings
    running_on_the_spot butt_kicks cross_toe_touch side_kick yawn stretch_oneself blow_nose
    hit_other_person_with_something wield_knife_towards_other_person knock_over_other_person
    grab_other_persons_stuff shoot_at_other_person_with_a_gun step_on_foot high_five cheers_and_drink
    carry_something_with_other_person take_a_photo_of_other_person follow_other_person
    whisper_in_other_persons_ear exchange_things_with_other_person support_somebody_with_hand
    finger_guessing_game
    """.split()  # noqa: SIM905
)
